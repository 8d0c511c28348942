"""The program's descendants: following them, serving them and ending them."""
