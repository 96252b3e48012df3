"""`scrapy selfheal label`: repairs an incident from the values that a person gives for one page."""
