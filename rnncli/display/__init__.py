"""What a person sees: the dashboard, tables, the report and plots."""
