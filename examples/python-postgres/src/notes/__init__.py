"""Notes in PostgreSQL, each with a checksum that shows a later change."""

from psycopg import Connection

from notes._checksum import checksum


def save(db: Connection, text: str) -> None:
    db.execute("CREATE TABLE IF NOT EXISTS notes (body text, crc bigint)")
    db.execute("INSERT INTO notes VALUES (%s, %s)", (text, checksum(text)))


def altered(db: Connection) -> list[str]:
    """Return the notes that no longer match their checksum."""
    rows = db.execute("SELECT body, crc FROM notes")
    return [body for body, crc in rows if checksum(body) != crc]
