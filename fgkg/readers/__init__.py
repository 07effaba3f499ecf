"""Users' files to records: photos, catalogues, outfits and annotations."""
