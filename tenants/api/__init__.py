"""What every route of the HTTP API shares. A route subclasses `base.ApiView`."""
