"""A plan over years: each month's fleet, what is bought and retired, and the cash that goes out."""

from tco.analyses.years.plan import plan_years, years_if_asked

__all__ = ["plan_years", "years_if_asked"]
