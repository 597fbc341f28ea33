"""Reads the body of a watch or a log as it arrives."""

from collections.abc import AsyncIterator

import aiohttp

from training_operator.kube.http.transport import NETWORK_ERRORS, Transport


async def read_chunks(
    response: aiohttp.ClientResponse, transport: Transport
) -> AsyncIterator[bytes]:
    try:
        while chunk := await response.content.readany():
            yield chunk
    except NETWORK_ERRORS as error:
        raise transport.unreachable(error) from None


async def split_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Whole lines of any length, without their line feeds. An unfinished last one is dropped."""
    unfinished: list[bytes] = []
    async for chunk in chunks:
        *lines, rest = chunk.split(b"\n")
        if lines and unfinished:
            lines[0] = b"".join([*unfinished, lines[0]])
            unfinished.clear()
        if rest:
            unfinished.append(rest)
        for line in lines:
            yield line
