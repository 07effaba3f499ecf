// How many garments and products there are of each category.
MATCH (n:Fgkg {collection: $collection}) WHERE n.category IS NOT NULL AND NOT n:Part
RETURN n.category AS category,
  count(CASE WHEN n:Garment THEN 1 END) AS garments, count(CASE WHEN n:Product THEN 1 END) AS products
ORDER BY garments + products DESC, category
