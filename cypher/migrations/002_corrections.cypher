// Corrections become nodes, and what a person's work hangs on is set aside rather than deleted.
// fgkg/graph/migration_002.py converts the JSON text that held them.
CREATE CONSTRAINT fgkg_absent_uid IF NOT EXISTS FOR (n:FgkgAbsent) REQUIRE n.uid IS UNIQUE;

// A photo that returns to its path.
CREATE INDEX fgkg_absent_path IF NOT EXISTS FOR (n:FgkgAbsent) ON (n.path);

// Any node by its collection and id, so that a query need not spell a uid.
CREATE INDEX fgkg_id IF NOT EXISTS FOR (n:Fgkg) ON (n.collection, n.id);

// Parts and layers are looked up by plain properties, in the place of `fgkg_pair`.
DROP INDEX fgkg_part_pair IF EXISTS;
DROP INDEX fgkg_layer_pair IF EXISTS;
MATCH (n:Fgkg) WHERE n.fgkg_pair IS NOT NULL
CALL (n) { REMOVE n.fgkg_pair } IN TRANSACTIONS OF 10000 ROWS;
MATCH (:Fgkg)-[r:OVER]->() WHERE r.fgkg_pair IS NOT NULL
CALL (r) { REMOVE r.fgkg_pair } IN TRANSACTIONS OF 10000 ROWS;
CREATE INDEX fgkg_part IF NOT EXISTS FOR (n:Fgkg) ON (n.collection, n.garment_category, n.category, n.score);
CREATE INDEX fgkg_layer IF NOT EXISTS FOR ()-[r:OVER]-() ON (r.collection, r.outer, r.inner, r.score);
