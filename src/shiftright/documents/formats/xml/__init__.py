"""XML whose nodes know their places, for catalogs, Word files and books."""
