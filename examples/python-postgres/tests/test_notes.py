import os

import psycopg

import notes


def test_the_checksum_is_crc32() -> None:
    assert notes.checksum("123456789") == 0xCBF43926


def test_a_changed_note_is_found() -> None:
    with psycopg.connect(os.environ["DATABASE_URL"]) as db, db.transaction(force_rollback=True):
        notes.save(db, "buy milk")
        notes.save(db, "pay 10")
        db.execute("UPDATE notes SET body = 'pay 100' WHERE body = 'pay 10'")
        assert notes.altered(db) == ["pay 100"]
