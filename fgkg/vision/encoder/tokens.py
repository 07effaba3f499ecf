"""SigLIP 2's tokenizer, without the two seconds that loading its 580,000 merges takes.

A merge can only make a piece of the sentence. So a tokenizer with just those merges gives the same tokens.
"""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tokenizers import Tokenizer

from fgkg.domain.files import atomic_write
from fgkg.vision.runtime.backbones import SIGLIP, model_folder
from fgkg.vision.runtime.sessions import compiled_file
from fgkg.vision.runtime.versions import code_fingerprint

TOKENS = 64
"""The model was trained on lower case, padded to exactly this many."""
_LONGEST_PIECE = 31
_WANTED = "piece IN (SELECT value FROM json_each(?))"


def token_ids(sentences: Sequence[str]) -> list[list[int]]:
    texts = [sentence.lower()[: TOKENS * _LONGEST_PIECE] for sentence in sentences]
    spelt = [text.replace(" ", "\N{LOWER ONE EIGHTH BLOCK}") for text in texts]
    lengths = range(1, _LONGEST_PIECE + 1)
    pieces = json.dumps([*{text[at : at + n] for text in spelt for at in range(len(text)) for n in lengths}])
    file = compiled_file(f"vision.encoder.tokens-{code_fingerprint(__name__)}", _write_tables, ".sqlite")
    with closing(sqlite3.connect(file)) as tables:
        settings = json.loads(tables.execute("SELECT json FROM settings").fetchone()[0])
        settings["model"]["vocab"] |= tables.execute(
            f"SELECT piece, id FROM pieces WHERE {_WANTED}", [pieces]
        )
        merges = tables.execute(f"SELECT first, second FROM merges WHERE {_WANTED} ORDER BY rowid", [pieces])
        settings["model"]["merges"] = merges.fetchall()
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    tokenizer.enable_truncation(TOKENS)
    return [encoding.ids for encoding in tokenizer.encode_batch(texts)]


def _write_tables(out: Path) -> None:
    settings = json.loads((model_folder(SIGLIP) / "tokenizer.json").read_bytes())
    vocabulary, merges = settings["model"]["vocab"], settings["model"].pop("merges")
    # Special tokens and those for single bytes are needed whatever the sentence spells.
    always = [
        *(token["content"] for token in settings["added_tokens"]),
        *(f"<0x{n:02X}>" for n in range(256)),
    ]
    settings["model"]["vocab"] = {piece: vocabulary[piece] for piece in always if piece in vocabulary}
    with atomic_write(out) as draft, closing(sqlite3.connect(draft)) as tables, tables:
        tables.execute("CREATE TABLE settings AS SELECT ? AS json", [json.dumps(settings)])
        tables.execute("CREATE TABLE pieces (piece TEXT PRIMARY KEY, id)")
        tables.executemany("INSERT INTO pieces VALUES (?, ?)", vocabulary.items())
        tables.execute("CREATE TABLE merges (piece TEXT, first, second)")
        tables.executemany("INSERT INTO merges VALUES (?, ?, ?)", ([a + b, a, b] for a, b in merges))
        tables.execute("CREATE INDEX by_piece ON merges (piece)")
