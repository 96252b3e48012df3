"""`scrapy selfheal patch`: drafts the edits of a spider, and tries them on the stored pages."""
