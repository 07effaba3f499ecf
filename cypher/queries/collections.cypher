// Every collection, with its number of images and products.
MATCH (c:Fgkg:Collection)
CALL (c) {
  MATCH (n:Fgkg {collection: c.collection}) WHERE n.id IS NOT NULL
  RETURN count(CASE WHEN n:Image THEN 1 END) AS images, count(CASE WHEN n:Product THEN 1 END) AS products
}
RETURN c.collection AS collection, images, products
ORDER BY collection
