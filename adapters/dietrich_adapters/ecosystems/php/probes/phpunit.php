<?php
// Runs before every PHP script. If that is PHPUnit, it asks for JUnit XML and turns it into a report at the end.
// The XML is the one interface that PHPUnit 9 shares with the later versions.

namespace DietrichProbe;

function start()
{
    $folder = getenv('DIETRICH_REPORTS');
    $arguments = isset($_SERVER['argv']) ? $_SERVER['argv'] : [''];
    if (!$folder || !preg_match('/^phpunit[\d.-]*(\.phar)?$/', basename($arguments[0]))) {
        return;
    }
    // A runner that a test starts is no part of the suite.
    putenv('DIETRICH_REPORTS');
    unset($_SERVER['DIETRICH_REPORTS'], $_ENV['DIETRICH_REPORTS']);

    $name = "$folder/phpunit-" . bin2hex(random_bytes(6));
    $added = [];
    $log = option($arguments, '--log-junit');
    if ($log === null) {
        $log = "$name.junit";
        $added[] = "--log-junit=$log";
    } elseif ($log[0] !== '/') {
        $log = getcwd() . "/$log";
    }
    if (option($arguments, '--filter') === null && ($filter = filter("$folder/selection.json"))) {
        $added[] = "--filter=$filter";
    }
    $arguments = without_stops($arguments);
    array_splice($arguments, 1, 0, $added);
    $_SERVER['argv'] = $GLOBALS['argv'] = $arguments;
    $_SERVER['argc'] = $GLOBALS['argc'] = count($arguments);
    register_shutdown_function(__NAMESPACE__ . '\finish', $log, "$name.jsonl", getmypid());
}

// An old failure must not hide the tests after it. No option overrides `stopOnFailure`, so PHPUnit gets a copy of its
// settings without that. The copy lies beside them, because their paths are relative.
function without_stops($arguments)
{
    $arguments = array_values(preg_grep('/^--stop-on-/', $arguments, PREG_GREP_INVERT));
    $given = option($arguments, '--configuration') ?: option($arguments, '-c') ?: '.';
    $paths = array_filter([$given, "$given/phpunit.xml", "$given/phpunit.dist.xml", "$given/phpunit.xml.dist"], 'is_file');
    if (!$paths || in_array('--no-configuration', $arguments)) {
        return $arguments;
    }
    $settings = preg_replace('/\bstopOn\w+\s*=\s*["\']true["\']/', '', file_get_contents(reset($paths)), -1, $count);
    if (!$count) {
        return $arguments;
    }
    $copy = realpath(reset($paths)) . '.' . getmypid();
    file_put_contents($copy, $settings);
    $owner = getmypid();
    register_shutdown_function(function () use ($copy, $owner) {
        getmypid() === $owner && unlink($copy);
    });
    $rest = preg_replace('/\0(-c|--configuration)[=\0][^\0]+/', '', implode("\0", $arguments));
    $arguments = explode("\0", $rest);
    array_splice($arguments, 1, 0, "--configuration=$copy");
    return $arguments;
}

function option($arguments, $name)
{
    return preg_match("/\\0{$name}[=\\0]([^\\0]+)/", implode("\0", $arguments), $found) ? $found[1] : null;
}

function filter($path)
{
    $selection = is_file($path) ? json_decode(file_get_contents($path), true) : null;
    if (!$selection || $selection['files']) {
        return null;
    }
    $methods = [];
    foreach (array_keys($selection['ids']) as $id) {
        if (!preg_match('/::(\w+)(\[|$)/', $id, $found)) {
            return null;
        }
        $methods[$found[1]] = true;
    }
    return count($methods) > 200 ? null : '/::(' . implode('|', array_keys($methods)) . ')\b/';
}

function finish($log, $path, $owner)
{
    $error = error_get_last();
    $is_fatal = $error && $error['type'] & (E_ERROR | E_PARSE | E_COMPILE_ERROR | E_CORE_ERROR);
    if (getmypid() !== $owner || (!$is_fatal && !is_file($log))) {
        return;
    }
    $rows = [];
    $end = ['end' => true, 'loaded' => get_included_files()];
    $document = new \DOMDocument();
    if ($is_fatal) {
        $message = "{$error['message']} in {$error['file']} on line {$error['line']}";
        $rows = [['id' => 'a fatal error', 'status' => 'error', 'message' => $message], $end];
    } elseif (filesize($log) && @$document->load($log, LIBXML_PARSEHUGE)) {
        foreach ($document->getElementsByTagName('testcase') as $case) {
            $rows[] = outcome($case);
        }
        $rows[] = $end;
    }
    $lines = '';
    foreach ($rows as $row) {
        $lines .= json_encode($row, JSON_PARTIAL_OUTPUT_ON_ERROR | JSON_INVALID_UTF8_SUBSTITUTE) . "\n";
    }
    file_put_contents($path, $lines);
}

function outcome($case)
{
    // PHPUnit 9 stands in for a broken data provider with a test that has no class.
    $class = $case->getAttribute('class') ?: $case->parentNode->getAttribute('name');
    $name = preg_replace('/ with data set (.*)/s', '[$1]', $case->getAttribute('name'));
    $row = ['id' => "$class::$name", 'status' => 'passed', 'file' => $case->getAttribute('file')];
    foreach ($case->childNodes as $child) {
        $kind = $child->nodeName;
        if ($kind === 'skipped' || ($kind === 'warning' && !$row['file'])) {
            $row['status'] = 'skipped';
        } elseif (($kind === 'failure' || $kind === 'error') && !is_risky($child)) {
            return ['status' => 'failed', 'message' => $child->textContent, 'assertion' => $kind === 'failure'] + $row;
        }
    }
    return $row;
}

// PHPUnit 9 logs a test without assertions as an error, and still passes.
function is_risky($fault)
{
    return preg_match('/^PHPUnit.*(Risky|OutputError|Covered|Covers)/', $fault->getAttribute('type'));
}

start();
