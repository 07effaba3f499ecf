"""Two shoes, socks or gloves of one wearer are two garments in the graph, but one tile and one cut-out."""

from fgkg.domain.ontology import PAIRED

_WEARER = "[({0})<-[:CONTAINS]-(o) WHERE (o)-[:SEEN_IN]->() | o]"
PAIR = f"""CASE WHEN n:Garment AND n.category IN {sorted(PAIRED)} THEN
  [mates IN [COLLECT {{
    MATCH (n)<-[:SHOWS]-(photo) MATCH (photo)-[:SHOWS]->(mate)
    WHERE mate.category = n.category AND {_WEARER.format("mate")} = {_WEARER.format("n")}
    RETURN mate ORDER BY mate.box[0], mate.id
  }}] | [at IN range(0, size(mates) - 1, 2) WHERE n IN mates[at..at + 2] | mates[at..at + 2]][0]][0]
ELSE [n] END"""
"""Cypher for the node `n` and its mate, if it has one, from left to right. The first stands for both."""
