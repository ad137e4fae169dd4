options: {path: a.db}
invalid:
  - {table: 'a"b'}
read: |
  python3 -c 'import sqlite3; print(*sqlite3.connect("a.db").execute("SELECT value FROM records"))'
