// Prints each call as it changes, and misses none across a restart of runfall.
//
//   node follow.mjs [URL]        (Node 22 or later; set RUNFALL_TOKEN if runfall has a token)

const url = (process.argv[2] ?? "http://127.0.0.1:8417").replace(/\/$/, "");
const query = new URLSearchParams({ kinds: "calls", token: process.env.RUNFALL_TOKEN ?? "" });

function follow() {
  const socket = new WebSocket(`${url.replace("http", "ws")}/ws?${query}`);
  socket.onmessage = ({ data }) => {
    const frame = JSON.parse(data);
    query.set("since", frame.cursor);
    for (const call of frame.calls) console.log(JSON.stringify([call.status, call.name, call.summary]));
  };
  socket.onclose = socket.onerror = () => {
    socket.onclose = socket.onerror = null;
    setTimeout(follow, 500);
  };
}

follow();
