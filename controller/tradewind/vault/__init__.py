"""Variables, Connections and the keys that protect them."""
