PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE repairs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, at REAL NOT NULL, service TEXT NOT NULL, action TEXT NOT NULL,
    outcome TEXT NOT NULL, reason TEXT NOT NULL, asked_by TEXT NOT NULL, headline TEXT, summary TEXT,
    evidence TEXT NOT NULL, monotonic REAL, budgeted INTEGER NOT NULL
);
INSERT INTO "repairs" VALUES(1,1.79820496580573678012e+09,'pm2:api','restart','refused','pm2:api is in a crash loop (1649 restarts an hour), so a restart would fail the same way. Diagnosis: port_in_use. Port 3000 is already taken. Port 3000 is held by pm2:site (node, PID 64).','root, nurse repair --yes','port_in_use','Port 3000 is already taken. Port 3000 is held by pm2:site (node, PID 64).','["Error: listen EADDRINUSE: address already in use 127.0.0.1:3000 (x10)", "code: ''EADDRINUSE'',", "15 unplanned restarts in 33 s (1649 an hour)", "pm2 has stopped restarting it"]',NULL,0);
INSERT INTO "repairs" VALUES(2,1.79820496608572554593e+09,'pm2:site','restart','recovered','pm2:site is running and stayed up for 5 s.','root, nurse repair --yes','healthy','It is up, and its recent log shows no lasting failure.','[]',7663.899743861,1);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('repairs',2);
COMMIT;
