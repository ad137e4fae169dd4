options: {path: a.db}
read: |
  python3 -c 'import sqlite3; print(*sqlite3.connect("a.db").execute("SELECT record FROM rows"))'
