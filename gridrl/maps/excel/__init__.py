"""Reading a plan that was drawn in an Excel workbook."""
