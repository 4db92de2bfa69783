"""`corpus import`: from long recordings to the clips of a corpus."""
