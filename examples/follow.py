"""Prints each call as it changes, and misses none across a restart of runfall.

python follow.py [URL]        (needs `websockets`; set RUNFALL_TOKEN if runfall has a token)
"""

import asyncio
import json
import os
import sys

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidMessage


async def follow(url: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ.get('RUNFALL_TOKEN', '')}"}
    cursor = ""
    while True:
        try:
            address = f"{url.replace('http', 'ws', 1).rstrip('/')}/ws?kinds=calls&since={cursor}"
            async with connect(address, additional_headers=headers, proxy=None) as socket:
                async for text in socket:
                    frame = json.loads(text)
                    cursor = frame["cursor"]
                    for call in frame["calls"]:
                        print(json.dumps([call["status"], call["name"], call["summary"]]), flush=True)
        except (OSError, ConnectionClosed, InvalidMessage):
            await asyncio.sleep(0.5)


asyncio.run(follow(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8417"))
