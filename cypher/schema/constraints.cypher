// The uniqueness constraints, one statement for each. One whose name is taken would silently not be
// made, so the names are unlikely ones.
CREATE CONSTRAINT kgrec_dataset IF NOT EXISTS
FOR (n:KgDataset) REQUIRE n.name IS UNIQUE;
CREATE CONSTRAINT kgrec_user IF NOT EXISTS
FOR (n:KgUser) REQUIRE (n.load, n.id) IS UNIQUE;
CREATE CONSTRAINT kgrec_item IF NOT EXISTS
FOR (n:KgItem) REQUIRE (n.load, n.id) IS UNIQUE;
CREATE CONSTRAINT kgrec_value IF NOT EXISTS
FOR (n:KgValue) REQUIRE (n.load, n.type, n.id) IS UNIQUE;
CREATE CONSTRAINT kgrec_type IF NOT EXISTS
FOR (n:KgRelationType) REQUIRE (n.load, n.name) IS UNIQUE;
CREATE CONSTRAINT kgrec_run IF NOT EXISTS
FOR (n:KgRun) REQUIRE (n.load, n.key) IS UNIQUE;
CREATE CONSTRAINT kgrec_lock IF NOT EXISTS
FOR (n:KgLock) REQUIRE n.name IS UNIQUE
