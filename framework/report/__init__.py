"""The report writer: one HTML page, tables as CSV and LaTeX, and figures as PDF. Sections are plugins."""

from noisesweep.report.content import Figure, Group, Number, Section, Table
from noisesweep.report.source import ReportInput
from noisesweep.report.spreadsheet import write_csv as write_csv
from noisesweep.report.write import report_figures, write_report

__all__ = ["Figure", "Group", "Number", "ReportInput", "Section", "Table", "report_figures", "write_report"]
