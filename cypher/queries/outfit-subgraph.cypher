// What the outfit models score: these products or garments, and the items of the training outfits that hold them.
// param ids
UNWIND coalesce(split(toStringOrNull($ids), ','), $ids) AS id  // a list, or text with commas
MATCH (member:Fgkg {collection: $collection, id: id}) WHERE member:Product OR member:Garment
OPTIONAL MATCH (member)<-[:CONTAINS]-(outfit {split: 'train'}) WHERE COUNT { (outfit)-[:CONTAINS]->() } > 1
WITH collect(DISTINCT member) AS members, collect(DISTINCT outfit) AS outfits
CALL (members, outfits) {
  UNWIND members AS item RETURN item, null AS outfit
  UNION
  UNWIND outfits AS outfit MATCH (outfit)-[:CONTAINS]->(item) RETURN item, outfit
}
WITH item, item IN members AS given, collect(outfit.id) AS outfits
RETURN item.id AS id, given, outfits, item.category AS category, item.title AS title,
  item.shop_category AS shop_category,
  head([(image)-[:SHOWS]->(item) | image.id]) AS image_id,
  [(item)-[has:HAS_COLOR]->(color) | has {name: color.name, .shade, .share, .source}] AS colors,
  [(item)-[:HAS_ATTRIBUTE]->(attribute) | attribute.name] AS attributes,
  [(item)-[:APPEARS_AS*0..1]->()-[:HAS_PART]->(part) | part.category] AS parts,
  [(item)<-[:CONTAINS]-(person)-[:CONTAINS]->(other) WHERE (person)-[:SEEN_IN]->() | other.category] AS seen_with,
  COLLECT {
    MATCH (item)-[:IS_A]->()-[worn:WORN_WITH {collection: $collection}]->(other) WHERE given
    RETURN worn {name: other.name, .weight}
  } AS worn_with,
  item.embedding AS embedding
ORDER BY given DESC, id
