"""The report page and its charts.

It may import `report.tables` and what that may import.
"""
