"""Keeping a release's values out of helm's complaints, which may quote any of them. Pure."""

import re
from contextlib import suppress

import yaml

_SECRET_KEY = re.compile("pass|secret|token|credential|connection|key$|auth$", re.IGNORECASE)
# Such a value names where a secret is kept, which is what a complaint needs to say.
_REFERENCE = re.compile("name$|ref$|^existing|^key$|class$", re.IGNORECASE)


def masked(message: str, values: str, *, only_secrets: bool = False) -> str:
    """With `only_secrets`, just the values whose keys sound secret, but short ones too."""
    texts = set()
    with suppress(yaml.YAMLError):
        key, is_value = "", False
        for token in yaml.scan(values):
            if isinstance(token, yaml.KeyToken | yaml.ValueToken):
                is_value = isinstance(token, yaml.ValueToken)
            elif isinstance(token, yaml.ScalarToken) and not is_value:
                key = token.value
            elif isinstance(token, yaml.ScalarToken):
                text = token.value.strip()
                is_secret = _SECRET_KEY.search(key) and not _REFERENCE.search(key)
                if (is_secret and len(text) > 5) or (len(text) > 7 and not only_secrets):
                    texts.add(text)
    for text in sorted(texts, key=len, reverse=True):
        message = message.replace(text, "(a value)")
    return message
