"""Ways to rewrite an address whose effect is known. variations.py makes labelled pairs with them."""
