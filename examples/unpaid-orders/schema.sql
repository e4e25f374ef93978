CREATE TABLE IF NOT EXISTS stock (
    item      TEXT PRIMARY KEY,
    available INTEGER NOT NULL
);
INSERT OR IGNORE INTO stock VALUES ('teapot', 100);

CREATE TABLE IF NOT EXISTS orders (
    id          TEXT PRIMARY KEY,
    state       TEXT NOT NULL CHECK (state IN ('unpaid', 'paid', 'closed')),
    close_at_ms INTEGER NOT NULL
);

-- The calls to delayd that are still to be made. A row is written in the transaction
-- that places or pays for an order, and deleted once delayd has answered.
CREATE TABLE IF NOT EXISTS outbox (
    order_id TEXT NOT NULL REFERENCES orders,
    action   TEXT NOT NULL CHECK (action IN ('schedule', 'cancel')),
    PRIMARY KEY (order_id, action)
);
