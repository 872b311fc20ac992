#include "report/html/page.h"

#include "base/text.h"

extern const unsigned char html_style[], html_script[];

void html_begin(struct json *json, const char *tool, const char *subject, const struct facts *facts)
{
    fprintf(json->stream,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
            "<link rel=\"icon\" href=\"data:,\">\n<title>profkit</title>\n<style>\n%s</style>\n"
            "<body>\n<noscript>This report needs JavaScript.</noscript>\n"
            "<script type=\"application/json\" id=\"data\">",
            html_style);
    json_open(json, NULL, '{');
    json_text(json, "tool", tool);
    json_text(json, "subject", subject);
    json_open(json, "facts", '[');
    vector_for_each (fact, facts) {
        json_open(json, NULL, '{');
        json_text(json, "label", fact->label);
        json_text(json, "text", fact->text);
        json_boolean(json, "isCaveat", fact->is_caveat);
        json_boolean(json, "isMinor", fact->is_minor);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void html_end(struct json *json)
{
    json_close(json, '}');
    fprintf(json->stream, "</script>\n<script>\n%s</script>\n</html>\n", html_script);
}

void html_write_functions(struct json *json, const struct function_tree *tree)
{
    json_open(json, "functions", '[');
    vector_for_each (function, &tree->functions) {
        json_open(json, NULL, '[');
        json_text(json, NULL, function->name);
        json_text(json, NULL, function->image);
        json_close(json, ']');
    }
    json_close(json, ']');
}
