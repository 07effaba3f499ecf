// How many images, garments, parts, products and outfits the collection holds.
MATCH (n:Fgkg {collection: $collection}) WHERE n.id IS NOT NULL
UNWIND labels(n) AS label
WITH label, count(*) AS nodes
WITH collect([label, nodes]) AS counts
UNWIND ['Image', 'Garment', 'Part', 'Landmark', 'Product', 'Outfit'] AS kind
RETURN kind, coalesce([pair IN counts WHERE pair[0] = kind | pair[1]][0], 0) AS count
