"""The least that a program can do to ask a target: `python -m bench.bare URL QUERIES CONCURRENCY`."""

import asyncio
import sys

import aiohttp


async def main(url: str, count: int, concurrency: int) -> None:
    numbers = iter(range(count))
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=concurrency)) as session:

        async def ask() -> None:
            for number in numbers:
                async with session.post(url, json={"query": f"How do I service pump {number}?"}) as response:
                    await response.json()

        await asyncio.gather(*(ask() for _ in range(concurrency)))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
