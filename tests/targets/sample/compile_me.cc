/* Keeps a C++ compiler busy for some seconds. */
#include <algorithm>
#include <iostream>
#include <map>
#include <regex>
#include <string>
#include <vector>

int main(int argc, char **argv)
{
    std::map<std::string, std::vector<int>> places;
    const std::regex word("[a-z]+");
    for (int i = 1; i < argc; i++)
        if (std::regex_match(argv[i], word))
            places[argv[i]].push_back(i);
    for (auto &[name, list] : places) {
        std::sort(list.rbegin(), list.rend());
        std::cout << name << ' ' << list.front() << '\n';
    }
}
