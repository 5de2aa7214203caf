PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (
    id INTEGER PRIMARY KEY, at REAL NOT NULL, until REAL, service TEXT NOT NULL, kind TEXT NOT NULL,
    count INTEGER NOT NULL, cause TEXT, detail TEXT NOT NULL, automatic INTEGER NOT NULL
);
INSERT INTO "events" VALUES(1,1.79869998511111903191e+09,NULL,'','boot',1,NULL,'',0);
INSERT INTO "events" VALUES(2,1.79870050474277091024e+09,NULL,'system:dbus.service','started',1,NULL,'',0);
INSERT INTO "events" VALUES(3,1.7987005048085730076e+09,NULL,'system:user@0.service','started',1,NULL,'',0);
INSERT INTO "events" VALUES(4,1798700505.0,NULL,'pm2:site','started',1,NULL,'',0);
INSERT INTO "events" VALUES(5,1798700506.0,NULL,'pm2:api','started',1,NULL,'',0);
INSERT INTO "events" VALUES(6,1798700506.0,1798700508.0,'pm2:api','crashed',16,'port_in_use','Port 3000 is already taken. It exited with code 1.',0);
INSERT INTO "events" VALUES(7,1.79870050648396301272e+09,NULL,'systemd:bot.service','started',1,NULL,'',0);
INSERT INTO "events" VALUES(8,1.79870050655698108677e+09,1.79870053738389205932e+09,'systemd:bot.service','crashed',11,'missing_env','It needs BOT_TOKEN, which is missing or empty in its environment. It exited with code 1.',0);
INSERT INTO "events" VALUES(9,1.79870050658423304558e+09,NULL,'systemd:tunnel.service','started',1,NULL,'',0);
INSERT INTO "events" VALUES(10,1798700508.0,NULL,'pm2:api','gave_up',1,NULL,'It was failing too often, so its supervisor stopped restarting it.',0);
COMMIT;
