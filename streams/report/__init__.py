"""`feedloom report`: recorded traffic in, one page out."""
