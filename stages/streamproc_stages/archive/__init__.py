"""Archives: index video once, and search it for any image later."""
