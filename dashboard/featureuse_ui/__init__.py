"""The dashboard: pages and widgets. No statistics and no file formats live here."""
