"""What carries the client's calls: connections, retries, rate limits, paging and decoding."""
