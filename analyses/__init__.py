"""Analysis stages by subject, and what is made of their results: claims, figures and the report."""
