// How many images, garments, parts, products and outfits the collection holds.
UNWIND ['Image', 'Garment', 'Part', 'Landmark', 'Product', 'Outfit'] AS kind
WITH kind, kind + '/' + $collection + '/' AS prefix
RETURN kind, COUNT { MATCH (n:Fgkg) WHERE n.uid STARTS WITH prefix } AS count
