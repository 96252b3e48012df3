BOT_NAME = "catalog"
SPIDER_MODULES = ["catalog.spiders"]

ADDONS = {"scrapy_selfheal.Addon": 100}

# Where `python -m sites` listens. Override it with -s BASE_URL=... or -a base_url=...
BASE_URL = "http://127.0.0.1:8000"

TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
FEED_EXPORT_ENCODING = "utf-8"
