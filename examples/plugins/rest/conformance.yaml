options:
  url: http://127.0.0.1:${PORT}/tickets
  token: open-sesame
  page_size: 7
  poll_every: 50ms
invalid:
  - {url: tickets.example.com}
  - {page_size: 0}
setup: touch tickets.txt
serve: python3 "$HERE/mock_api.py" "$PORT" tickets.txt
feed: cat >> tickets.txt
