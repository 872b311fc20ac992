"""Headless Firefox for Selenium, kept off the network.

Debian has no geckodriver. That program only passes WebDriver's commands on to Firefox's own
protocol, Marionette, in which they have the same meaning, and so does this module."""
import json
import socket
import subprocess

from selenium.webdriver.firefox.options import Options
from selenium.webdriver.remote.command import Command
from selenium.webdriver.remote.webdriver import WebDriver

from harness import wait_until

PREFERENCES = {
    "marionette.port": 0, "network.dns.disabled": True, "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1", "browser.startup.page": 0,
    "browser.newtabpage.enabled": False, "dom.ipc.processPrelaunch.enabled": False,
    "general.smoothScroll": False, "ui.systemUsesDarkTheme": 0,
}
COMMANDS = {
    Command.NEW_SESSION: "NewSession", Command.GET: "Navigate", Command.REFRESH: "Refresh",
    Command.GO_BACK: "Back", Command.GO_FORWARD: "Forward",
    Command.GET_CURRENT_URL: "GetCurrentURL", Command.SCREENSHOT: "TakeScreenshot",
    Command.W3C_EXECUTE_SCRIPT: "ExecuteScript",
    Command.W3C_EXECUTE_SCRIPT_ASYNC: "ExecuteAsyncScript",
    Command.W3C_ACTIONS: "PerformActions", Command.W3C_GET_ACTIVE_ELEMENT: "GetActiveElement",
    Command.FIND_ELEMENT: "FindElement", Command.FIND_CHILD_ELEMENT: "FindElement",
    Command.FIND_ELEMENTS: "FindElements", Command.FIND_CHILD_ELEMENTS: "FindElements",
    Command.CLICK_ELEMENT: "ElementClick", Command.SEND_KEYS_TO_ELEMENT: "ElementSendKeys",
    Command.GET_ELEMENT_TEXT: "GetElementText", Command.GET_ELEMENT_RECT: "GetElementRect",
    Command.GET_ELEMENT_TAG_NAME: "GetElementTagName",
    Command.GET_ELEMENT_ATTRIBUTE: "GetElementAttribute",
    Command.GET_ELEMENT_VALUE_OF_CSS_PROPERTY: "GetElementCSSValue",
    Command.IS_ELEMENT_SELECTED: "IsElementSelected",
    Command.IS_ELEMENT_ENABLED: "IsElementEnabled",
}
REQUEST = 0


class Marionette:
    """A message is its length, a colon and JSON."""

    def __init__(self, port):
        with socket.create_connection(("127.0.0.1", port), timeout=120) as connection:
            self.stream = connection.makefile("rwb")
        self.receive()  # the greeting

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox has ended"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def call(self, name, parameters):
        message = json.dumps([REQUEST, 1, name, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, f"{name}: {error['error']}: {error['message']}"
        return result

    def execute(self, command, parameters):
        """What Selenium asks of its connection."""
        if command == Command.NEW_SESSION:
            parameters = {}
        elif command in (Command.FIND_CHILD_ELEMENT, Command.FIND_CHILD_ELEMENTS):
            parameters["element"] = parameters.pop("id")
        elif command == Command.SCREENSHOT:
            parameters["full"] = False
        result = self.call(f"WebDriver:{COMMANDS[command]}", parameters)
        return result if isinstance(result, dict) and "value" in result else {"value": result}


class Firefox(WebDriver):
    def __init__(self, directory):
        profile = directory / "firefox"
        profile.mkdir()
        (profile / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in PREFERENCES.items()))
        with open(directory / "firefox.log", "w") as log:
            self.process = subprocess.Popen(
                ["env", f"HOME={directory}", "MOZ_REMOTE_ALLOW_SYSTEM_ACCESS=1", "firefox-esr",
                 "--headless", "--marionette", "--no-remote", "--profile", profile,
                 "--width", "1400", "--height", "1200"], stdout=log, stderr=log)
        try:
            port = profile / "MarionetteActivePort"
            wait_until(lambda: port.exists() and port.read_text(), "Firefox to listen", 120)
            super().__init__(Marionette(int(port.read_text())), options=Options())
        except BaseException:
            self.quit()
            raise

    def quit(self):
        self.process.kill()
        self.process.wait()

    def _in_browser_window(self, script, *arguments):
        self.command_executor.call("Marionette:SetContext", {"value": "chrome"})
        try:
            return self.execute_script(script, *arguments)
        finally:
            self.command_executor.call("Marionette:SetContext", {"value": "content"})

    def set_viewport(self, width, height):
        """A window cannot be as narrow as a phone, but the page's area within it can."""
        self._in_browser_window("""
            const [width, height] = arguments;
            gBrowser.selectedBrowser.style.cssText = `min-width:${width}px;max-width:${width}px;
                min-height:${height}px;max-height:${height}px`""", width, height)

    def complaints(self, url):
        """The errors and warnings about a page since the last call. A request would be one, as
        the page's policy forbids them all."""
        return self._in_browser_window("""
            const messages = Services.console.getMessageArray().map(String);
            Services.console.reset();
            return messages.filter(message => message.includes(arguments[0]))""", url)
