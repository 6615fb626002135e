# The sources on a real kernel, against outside tools and the module's own account.
