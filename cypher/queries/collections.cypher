// Every collection, with its number of images and products.
MATCH (c:Fgkg) WHERE c.uid STARTS WITH 'Collection/'
WITH c.collection AS collection, 'Image/' + c.collection + '/' AS images, 'Product/' + c.collection + '/' AS products
RETURN collection,
  COUNT { MATCH (n:Fgkg) WHERE n.uid STARTS WITH images } AS images,
  COUNT { MATCH (n:Fgkg) WHERE n.uid STARTS WITH products } AS products
ORDER BY collection
