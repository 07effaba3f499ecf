// How many garments and products there are of each category.
MATCH (c:Fgkg) WHERE c.uid STARTS WITH 'Category//'
CALL (c) {
  MATCH (n:Fgkg {collection: $collection, category: c.name})
  RETURN count(CASE WHEN n:Garment THEN 1 END) AS garments, count(CASE WHEN n:Product THEN 1 END) AS products
}
WITH c.name AS category, garments, products WHERE garments + products > 0
RETURN category, garments, products
ORDER BY garments + products DESC, category
