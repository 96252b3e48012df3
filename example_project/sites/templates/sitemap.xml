<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{% for product in products %}
  <url><loc>{{ base_url }}{{ product.path }}</loc></url>
{% endfor %}
</urlset>
