PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE repairs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, at REAL NOT NULL, service TEXT NOT NULL, action TEXT NOT NULL,
    outcome TEXT NOT NULL, reason TEXT NOT NULL, asked_by TEXT NOT NULL, headline TEXT, summary TEXT,
    evidence TEXT NOT NULL, monotonic REAL, budgeted INTEGER NOT NULL
, boot TEXT);
INSERT INTO "repairs" VALUES(1,1.79870054127400016779e+09,'pm2:api','restart','refused','pm2:api is in a crash loop (15 restarts in 2 s), so a restart would fail the same way. Diagnosis: port_in_use. Port 3000 is already taken. Port 3000 is held by pm2:site (node, PID 66).','root, nurse repair --yes','port_in_use','Port 3000 is already taken. Port 3000 is held by pm2:site (node, PID 66).','["Error: listen EADDRINUSE: address already in use 127.0.0.1:3000 (x10)", "code: ''EADDRINUSE'',", "Error: listen EADDRINUSE: address already in use 127.0.0.1:3000 (x10)", "code: ''EADDRINUSE'',", "pm2:api and pm2:site both run /run/apps/server.js", "15 restarts in 2 s, none of them asked for", "pm2 has stopped restarting it"]',NULL,0,NULL);
INSERT INTO "repairs" VALUES(2,1.79870054231007719036e+09,'pm2:site','restart','recovered','pm2:site is running and stayed up for 5 s.','root, nurse repair --yes','healthy','It is up, and its recent log shows no lasting failure.','[]',557.199557027,1,'8c6909c6-e19b-414a-a019-c3c867b23ec3');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('repairs',2);
COMMIT;
