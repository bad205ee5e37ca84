# The harness that HARNESS_SUBCLASS names. It runs the tests as TAP::Harness does, and reports each result.
package DietrichHarness;

use strict;
use warnings;
use parent 'TAP::Harness';
use Encode ();
use File::Spec;
use File::Temp ();
use IO::Handle;
use JSON::PP;

my $json = JSON::PP->new->ascii;
my ( $report, %runs );

sub aggregate_tests {
    my ( $self, $aggregate, @tests ) = @_;
    my $folder = $ENV{DIETRICH_REPORTS} or return $self->SUPER::aggregate_tests( $aggregate, @tests );

    # A runner that a test starts is no part of the suite.
    delete local @ENV{qw(HARNESS_SUBCLASS DIETRICH_REPORTS)};
    $report = File::Temp->new( TEMPLATE => 'prove-XXXXXXXX', SUFFIX => '.jsonl', DIR => $folder, UNLINK => 0 );
    $report->autoflush(1);
    my $finished = eval { $self->SUPER::aggregate_tests( $aggregate, _selected( $folder, @tests ) ); 1 };
    my $error    = $@;
    _add( 'the whole suite', 'error', '', $error ) if !$finished;
    print {$report} qq({"end":true}\n);
    die $error if !$finished;
    return;
}

sub make_parser {
    my ( $self, $job ) = @_;
    return $self->SUPER::make_parser($job) if !$report;

    # The diagnostics go to stderr. Among parallel jobs nothing tells whose they are.
    my $run = { file => _path( $job->filename ), tests => [] };
    if ( $self->jobs < 2 ) {
        $run->{errors} = File::Temp->new;
        open $run->{stderr}, '>&', \*STDERR       or die "Cannot copy stderr: $!";
        open STDERR,         '>&', $run->{errors} or die "Cannot redirect stderr: $!";
    }
    my ( $parser, $session ) = $self->SUPER::make_parser($job);
    $parser->callback( test => sub { push @{ $run->{tests} }, shift } );
    $runs{$parser} = $run;
    return ( $parser, $session );
}

sub finish_parser {
    my ( $self, $parser, $session ) = @_;
    if ( my $run = delete $runs{$parser} ) {
        my $errors = '';
        if ( $run->{errors} ) {
            open STDERR, '>&', $run->{stderr} or die "Cannot restore stderr: $!";
            $errors = _read( $run->{errors}->filename );
            print STDERR $errors;
        }
        _add_file( $run->{file}, $parser, $run->{tests}, $errors );
    }
    return $self->SUPER::finish_parser( $parser, $session );
}

sub _add_file {
    my ( $file, $parser, $tests, $errors ) = @_;
    my ( undef, @diagnostics ) = split /^(?=#\s+Failed test)/m, $errors;
    s/^# Looks like you .*//ms for @diagnostics;
    my %seen;
    for my $test (@$tests) {
        # A test's number would change whenever one is added above it, so only tests of the same name are counted.
        my $name = $test->description =~ s/^-\s*//r =~ s/0x[[:xdigit:]]{6,}/0x/gr;
        $name = 'unnamed' if $name eq '';
        $name .= "[$seen{$name}]" if $seen{$name}++;
        my $is_skipped = $test->has_skip || ( $test->has_todo && !$test->is_actual_ok );
        my $status     = !$test->is_ok ? 'failed' : $is_skipped ? 'skipped' : 'passed';
        _add( "${file}::$name", $status, $file, $status eq 'failed' ? shift(@diagnostics) // $errors : '' );
    }
    if ( $parser->parse_errors || ( $parser->has_problems && !$parser->failed ) ) {
        my $exit = 'exit ' . ( $parser->exit // 0 );
        _add( $file, 'error', $file, join "\n", $errors, $parser->parse_errors, $exit );
    }
    elsif ( $parser->skip_all ) {
        _add( $file, 'skipped', $file, '' );
    }
    return;
}

sub _add {
    my ( $id, $status, $file, $message ) = @_;
    my %row = ( id => $id, status => $status, file => $file, message => substr( $message, 0, 2000 ) );
    $_ = Encode::decode( 'UTF-8', $_ ) for grep { !utf8::is_utf8($_) } values %row;
    $row{assertion} = $status eq 'failed' ? JSON::PP::true : JSON::PP::false;
    print {$report} $json->encode( \%row ), "\n";
    return;
}

# The assertions of one file cannot be run apart, so whole files are selected.
sub _selected {
    my ( $folder, @tests ) = @_;
    return @tests if !-e "$folder/selection.json";
    my $selection = $json->decode( _read("$folder/selection.json") );
    my %wanted    = map { Encode::encode( 'UTF-8', $_ ) => 1 } values %{ $selection->{ids} }, @{ $selection->{files} };
    my @selected  = grep { $wanted{ _path( ref $_ ? $_->[0] : $_ ) } } @tests;
    return @selected ? @selected : @tests;
}

sub _path {
    return File::Spec->abs2rel( File::Spec->rel2abs(shift), $ENV{DIETRICH_CHECKOUT} );
}

sub _read {
    open my $file, '<', shift or die "Cannot read a file of the report: $!";
    local $/;
    return <$file> // '';
}

1;
