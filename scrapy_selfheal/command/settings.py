"""Settings that the command puts over the project's."""

from scrapy.settings import default_settings

# Making a crawler process opens the project's log file, may take over standard output, and imports every spider.
NO_LOG_OR_SPIDERS = {
    "LOG_ENABLED": False,
    "LOG_FILE": None,
    "LOG_STDOUT": False,
    "SPIDER_LOADER_CLASS": default_settings.SPIDER_LOADER_CLASS,
    "SPIDER_MODULES": (),
}
