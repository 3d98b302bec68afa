// To find the users with newer events, and those who are owed a list, without reading all others.
CREATE INDEX kgrec_user_seq IF NOT EXISTS FOR (n:KgUser) ON (n.load, n.seq);
CREATE INDEX kgrec_user_stale IF NOT EXISTS FOR (n:KgUser) ON (n.load, n.stale)
