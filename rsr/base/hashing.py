"""Hashes that saved results store. Their values must never change."""

import hashlib


def compute_fingerprint(text: str, size: int = 5) -> str:
    """Return the BLAKE2s digest of `text`, `size` bytes long, in hexadecimal.

    >>> compute_fingerprint("yes") == compute_fingerprint("yes") != compute_fingerprint("no")
    True
    """
    return hashlib.blake2s(text.encode(errors="surrogatepass"), digest_size=size).hexdigest()
