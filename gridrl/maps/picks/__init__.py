"""Pick lists: the places in a CSV file or a workbook, and the orders that they belong to."""
