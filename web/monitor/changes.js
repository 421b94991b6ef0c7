/** The files that a run changed: a button with their sum, and a panel with each file's diffs. */

import { buildTree } from "../body/tree.js";
import { Answer } from "../data/answer.js";
import { changesLabel, lineCounts } from "../labels/changes.js";
import { withoutFolder } from "../labels/sessions.js";
import { fill, h, keyedList, setText } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { notice, popover, spinner } from "../lib/widgets.js";

/** @import { Tree } from "../body/tree.js" */
/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Call, ChangedFile, ChangedFiles, Diffs, Run } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */

const CAVEAT = "Only edits that succeeded count. Shell commands may have changed more.";

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 * @param {() => void} reload
 */
export function createChanges(session, navigation, reload) {
  /** @type {{ run: string, answer: Answer<ChangedFiles> } | undefined} */
  let shown;
  const button = h("button", { class: "button changes-button", title: "Changed files", hidden: true });
  const [heading, list] = [h("h2"), h("div")];
  const note = h("p", { class: "muted" });
  let opened = false; // a long run changes hundreds of files, so they are listed only in an open panel
  const panel = popover(button, "changes");
  panel.addEventListener("beforetoggle", (event) => {
    opened = /** @type {ToggleEvent} */ (event).newState === "open";
    reload();
  });
  panel.append(heading, note, list);
  const syncFiles = keyedList(
    list,
    (/** @type {ChangedFile & { run: string }} */ { run, path }) => `${run} ${path}`,
    ({ run, path }) => createFile(session, navigation, run, path, reload),
  );

  /**
   * @param {Run} run
   * @param {Call[]} calls Its own and its subagents'.
   */
  function load(run, calls) {
    if (shown?.run !== run.id)
      shown = { run: run.id, answer: new Answer(`api/runs/${run.id}/changes`, reload) };
    const edits = calls.filter(mayHaveEdited).length;
    const { files, unlisted } = shown.answer.at(`${edits} ${run.status}`) ?? { files: [], unlisted: 0 };
    const { failure } = shown.answer;
    button.hidden = files.length === 0 && !unlisted && !failure;
    setText(button, changesLabel(files) || "Changes");
    setText(heading, `Run #${run.idx} changed ${counted(files.length, "file")}`);
    heading.hidden = files.length === 0;
    const missing = unlisted ? `Not listed: ${counted(unlisted, "edit")} whose file was not recorded. ` : "";
    setText(note, failure ? `The changes could not be loaded. ${failure}` : missing + CAVEAT);
    if (!opened) return;
    syncFiles(
      files.map((file) => ({ ...file, run: run.id })),
      (part, file) => part.draw(file),
    );
  }
  return { button, panel, load };
}

/**
 * The list is fetched again after such a call. A shell command can apply a patch too.
 * @param {Call} call
 */
function mayHaveEdited({ family, status, summary }) {
  return status === "ok" && (family === "write" || summary.includes("apply_patch"));
}

/**
 * A file's line, which unfolds to its diffs.
 * @param {OpenSession} session
 * @param {Navigation} navigation
 * @param {string} run
 * @param {string} path
 * @param {() => void} reload
 */
function createFile(session, navigation, run, path, reload) {
  /** @type {Answer<Diffs>} */
  const answer = new Answer(`api/runs/${run}/diffs`, reload, { path });
  /** @type {Diffs | undefined} */
  let drawn;
  const name = h("span", { class: "mono" }, withoutFolder(path, session.row));
  const [added, removed] = ["ok", "bad"].map((tone) => h("span", { class: "toned", "data-tone": tone }));
  const body = h("div", { class: "prose" }, spinner("Loading…"));
  const element = h(
    "details",
    { ontoggle: reload },
    h("summary", { title: path }, name, added, removed),
    body,
  );

  /** @type {(diff: Diffs["diffs"][number], at: number, all: unknown[]) => HTMLElement} */
  function createDiff({ call_id: call, tree }, at, all) {
    const href = navigation.href({ view: "monitor", session: session.id, call });
    const link = h("a", { href }, all.length > 1 ? `Edit ${at + 1} of ${all.length}` : "Show the call");
    return h("section", {}, link, buildTree(/** @type {Tree} */ (tree)));
  }

  /** @param {ChangedFile} file */
  function draw(file) {
    const [plus, minus] = lineCounts([file]);
    setText(added, plus);
    setText(removed, minus);
    const latest = element.open ? answer.at(file.call_ids.length) : drawn;
    if (latest && latest !== drawn) fill(body, ...latest.diffs.map(createDiff));
    else if (!latest && answer.failure) fill(body, notice("The diffs could not be loaded", answer.failure));
    drawn = latest;
  }
  return { element, draw };
}
