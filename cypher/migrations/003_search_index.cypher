// Search has an index of its own, in fgkg's home folder, and `search_terms` become bytes.
DROP INDEX fgkg_search_terms IF EXISTS;

// The first command after the migration writes the terms again.
MATCH (c:Fgkg) WHERE c.uid STARTS WITH 'Collection/'
SET c:FgkgStale, c.stale = randomUUID(), c.revision = randomUUID();
