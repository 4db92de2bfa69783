"""Making HTML pages from the templates in the package. Every value is escaped, so text never becomes markup."""


def render(template: str, **values: object) -> str:
    import jinja2

    loader = jinja2.PackageLoader("espnet_avsr", "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.get_template(template).render(values)
