-- A table for pipelines/postgres.yaml and pipelines/sql.yaml, in SQL that PostgreSQL and MySQL both take.
CREATE TABLE orders (
  id         bigint PRIMARY KEY,
  status     varchar(20) NOT NULL,
  total      decimal(10, 2) NOT NULL,
  updated_at timestamp(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6)
);

CREATE INDEX orders_by_update ON orders (updated_at, id);

INSERT INTO orders (id, status, total) VALUES (1, 'shipped', 19.90), (2, 'paid', 240.00), (3, 'placed', 7.05);
